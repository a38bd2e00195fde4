# Save as .github/workflows/images.yml. It needs no secret, so it also runs on a fork's pull request.
# It tests a node pack, such as vignette-nodes beside this file, in a real ComfyUI. The vote table
# appears on the run's summary page.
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
    timeout-minutes: 30
    env:
      COMFYJUDGE_PANEL: local
      COMFYJUDGE_CACHE_DIR: ${{ github.workspace }}/.judge-cache
      HF_HOME: ${{ github.workspace }}/.models
    steps:
      - uses: actions/checkout@v6
      - uses: actions/checkout@v6
        with:
          repository: Comfy-Org/ComfyUI
          ref: v0.33.1 # The version that your nodes must work with.
          path: .comfyui # pytest does not look in a folder whose name starts with a dot.
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      # The default build of torch brings gigabytes of CUDA, which this runner cannot use.
      - run: pip install torch torchvision torchaudio --index-url https://download.pytorch.org/whl/cpu
      - run: pip install -r .comfyui/requirements.txt -r requirements.txt -r requirements-test.txt

      # Restored and saved in separate steps, because actions/cache saves nothing after a red run.
      - id: models
        uses: actions/cache/restore@v5
        with:
          path: .models
          key: comfyjudge-models-${{ hashFiles('requirements-test.txt') }}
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
          pytest --judge-comfyui-dir=.comfyui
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
