# Save as .github/workflows/images.yml. It needs no secret, so it also runs on a fork's pull request.
# The vote table appears on the run's summary page.
name: images
on:
  pull_request:
  push:
    branches: [main] # Or a push to a pull request would run twice.
permissions:
  contents: read
concurrency:
  group: images-${{ github.ref }}
  cancel-in-progress: true

jobs:
  judge:
    runs-on: ubuntu-latest
    env:
      COMFYJUDGE_PANEL: local
      COMFYJUDGE_CACHE_DIR: ${{ github.workspace }}/.judge-cache
      HF_HOME: ${{ github.workspace }}/.models
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      # The default build of torch brings gigabytes of CUDA, which this runner cannot use.
      - run: pip install torch torchvision --index-url https://download.pytorch.org/whl/cpu
      - run: pip install -r requirements.txt # which names pytest-comfyjudge

      # Restored and saved in separate steps, because actions/cache saves nothing after a red run.
      - id: models
        uses: actions/cache/restore@v5
        with:
          path: .models
          key: comfyjudge-models-${{ hashFiles('requirements.txt') }}
      - run: comfyjudge fetch
      - if: steps.models.outputs.cache-hit != 'true'
        uses: actions/cache/save@v5
        with:
          path: .models
          key: ${{ steps.models.outputs.cache-primary-key }}
      - id: results
        uses: actions/cache/restore@v5
        with:
          path: .judge-cache
          key: comfyjudge-results-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: comfyjudge-results-

      - run: >-
          pytest --judge-require=local
          --judge-html=reports/images.html --judge-json=reports/images.json
          --judge-failures-dir=reports/failures --junitxml=reports/junit.xml

      - if: ${{ !cancelled() }}
        uses: actions/cache/save@v5
        with:
          path: .judge-cache
          key: ${{ steps.results.outputs.cache-primary-key }}
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: image-reports
          path: reports
