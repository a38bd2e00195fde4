# Add to .gitlab-ci.yml. It needs no key.
# It tests a node pack, such as vignette-nodes beside this file, in a real ComfyUI.
judge:
  image: python:3.12
  timeout: 30m
  variables:
    COMFYUI_VERSION: v0.33.1 # The version that your nodes must work with.
    COMFYJUDGE_PANEL: local
    COMFYJUDGE_CACHE_DIR: $CI_PROJECT_DIR/.judge-cache
    HF_HOME: $CI_PROJECT_DIR/.models
  cache:
    - key:
        prefix: comfyjudge-models
        files: [requirements-test.txt]
      paths: [.models]
      when: always
    - key: comfyjudge-results
      paths: [.judge-cache]
      when: always
  before_script:
    # pytest does not look in a folder whose name starts with a dot.
    - git clone --depth 1 --branch "$COMFYUI_VERSION" https://github.com/Comfy-Org/ComfyUI.git .comfyui
  script:
    # The default build of torch brings gigabytes of CUDA, which this runner cannot use.
    - pip install torch torchvision torchaudio --index-url https://download.pytorch.org/whl/cpu
    - pip install -r .comfyui/requirements.txt -r requirements.txt -r requirements-test.txt
    - comfyjudge fetch
    - >-
      pytest --judge-comfyui-dir=.comfyui
      --judge-html=reports/images.html --judge-json=reports/images.json
      --judge-failures-dir=reports/failures --junitxml=reports/junit.xml
      -o junit_logging=system-out
  artifacts:
    when: always
    paths: [reports]
    reports:
      junit: reports/junit.xml
