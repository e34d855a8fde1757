channels:
  - conda-forge
dependencies:
  - python=3.11
  - numpy=2.4.6
  - numba=0.68.0
  - llvmlite=0.50.0
  - scipy=1.17.1
  - h5py=3.16.0
  - matplotlib-base=3.11.2
  - pillow=12.3.0
  - scikit-learn=1.9.1
  - joblib=1.6.0
  - threadpoolctl=3.7.0
  - pandas=3.0.6
  - pyarrow=25.0.0
  - narwhals=2.27.1
  - openpyxl=3.1.5
  - liac-arff=2.5.0
  - pooch=1.9.0
  - filelock=4.2.0
  - jinja2=3.1.6
  - pydantic=2.14.1
  - transformers=5.17.0
  - huggingface_hub=1.32.0
  - pip
  - pip:
      # PyPI's build for Linux brings its own CUDA. `===` passes over builds such as 2.13.0+cpu.
      - torch===2.13.0
      - sentence-transformers==6.3.0
