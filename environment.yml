name: tailrace
channels:
  - conda-forge
dependencies:
  # Toolchain
  - gxx_linux-64=14
  - clangxx=22
  - clang-tools=22
  - compiler-rt=22
  - cmake>=3.25
  - ninja
  - mold
  - ccache
  # Core
  - range-v3>=0.12
  - fmt>=9
  # Backends and the command
  - libarrow=25
  - libarrow-compute=25
  - libparquet=25
  - simdjson
  - nlohmann_json
  - libcurl
  - sqlite
  - asio
  - libcrc32c
  - croaring
  - libprotobuf
  - rocksdb
  - zlib
  - zstd
  - libdeflate
  - cli11
  # Python module
  - python=3.13
  - pyarrow=25
  - nanobind
  - scikit-build-core
  - pip
  # Tests and linters
  - doctest
  - pyiceberg
  - sqlalchemy
  - pytest
  - ruff
  - mypy
