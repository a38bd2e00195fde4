# Add to .gitlab-ci.yml. It needs no key.
judge:
  image: python:3.12
  variables:
    COMFYJUDGE_PANEL: local
    COMFYJUDGE_CACHE_DIR: $CI_PROJECT_DIR/.judge-cache
    HF_HOME: $CI_PROJECT_DIR/.models
  cache:
    - key:
        prefix: comfyjudge-models
        files: [requirements.txt]
      paths: [.models]
      when: always
    - key: comfyjudge-results
      paths: [.judge-cache]
      when: always
  script:
    # The default build of torch brings gigabytes of CUDA, which this runner cannot use.
    - pip install torch torchvision --index-url https://download.pytorch.org/whl/cpu
    - pip install -r requirements.txt # which names pytest-comfyjudge
    - comfyjudge fetch
    - >-
      pytest --judge-require=local
      --judge-html=reports/images.html --judge-json=reports/images.json
      --judge-failures-dir=reports/failures --junitxml=reports/junit.xml
      -o junit_logging=system-out
  artifacts:
    when: always
    paths: [reports]
    reports:
      junit: reports/junit.xml
