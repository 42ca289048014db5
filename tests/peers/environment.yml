name: tailrace-peers
channels:
  - conda-forge
dependencies:
  - openjdk=17
  - maven
  - seaweedfs
