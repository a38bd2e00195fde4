# Add to .gitlab-ci.yml, and set ANTHROPIC_API_KEY as a masked CI/CD variable.
judge:
  image: python:3.12
  variables:
    HF_HOME: $CI_PROJECT_DIR/.models/hub
    COMFYJUDGE_MODELS_DIR: $CI_PROJECT_DIR/.models/comfyjudge
    COMFYJUDGE_CACHE_DIR: $CI_PROJECT_DIR/.judge-cache
  cache:
    - key: comfyjudge-models-1
      paths: [.models]
      when: always
    - key: comfyjudge-results
      paths: [.judge-cache]
      when: always
  script:
    - pip install -r requirements.txt # which names pytest-comfyjudge
    - comfyjudge fetch
    - >-
      pytest --judge-require=llm --judge-max-llm-calls=200
      --judge-html=reports/images.html --judge-json=reports/images.json
      --judge-failures-dir=reports/failures --junitxml=reports/junit.xml
      -o junit_logging=system-out
  artifacts:
    when: always
    paths: [reports]
    reports:
      junit: reports/junit.xml
