# Save as .github/workflows/images.yml. The vote table appears on the run's summary page.
name: images
on: [push, pull_request]

jobs:
  judge:
    runs-on: ubuntu-latest
    env:
      HF_HOME: ${{ github.workspace }}/.models/hub
      COMFYJUDGE_MODELS_DIR: ${{ github.workspace }}/.models/comfyjudge
      COMFYJUDGE_CACHE_DIR: ${{ github.workspace }}/.judge-cache
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
          cache: pip
      - run: pip install -r requirements.txt # which names pytest-comfyjudge

      # Restored and saved in separate steps, because actions/cache saves nothing after a red run.
      - id: models
        uses: actions/cache/restore@v4
        with:
          path: .models
          key: comfyjudge-models-1
      - run: comfyjudge fetch
      - if: steps.models.outputs.cache-hit != 'true'
        uses: actions/cache/save@v4
        with:
          path: .models
          key: comfyjudge-models-1
      - uses: actions/cache/restore@v4
        with:
          path: .judge-cache
          key: comfyjudge-results-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: comfyjudge-results-

      - run: >-
          pytest --judge-require=llm --judge-max-llm-calls=200
          --judge-html=reports/images.html --judge-json=reports/images.json
          --judge-failures-dir=reports/failures --junitxml=reports/junit.xml
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}

      - if: always()
        uses: actions/cache/save@v4
        with:
          path: .judge-cache
          key: comfyjudge-results-${{ github.run_id }}-${{ github.run_attempt }}
      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: image-reports
          path: reports
