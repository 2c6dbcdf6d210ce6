# `make env` builds this in .conda/, with cuda* for cpu* where there is an NVIDIA driver.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - detectron2=0.6=cpu*
  - pytorch=2.10
  - torchvision=0.25
  - av=17.0
  - numpy=2.4
  - networkx=3.6
  - pillow=12.3
  - py-opencv=4.13
  - pycocotools=2.0.11
  - python-dateutil=2.9
  - pyyaml=6.0
  - rich=15.0
  - safetensors=0.8
  - scikit-learn=1.9
  - scipy=1.18
  - setuptools=81  # Detectron2 imports pkg_resources, which later releases drop
  - tensorboard=2.20
  - timm=1.0.27
  # Development
  - editables
  - hatchling
  - hypothesis=6
  - mypy=1.20
  - pip
  - pytest=9.1
  - ruff=0.16
  - types-python-dateutil
  - types-pyyaml
  - pip:
      - astral==3.2
      - srt==3.5.3
      - tzfpy==2.1.2
