test_task:
  timeout_in: 90m
  container:
    image: debian:bookworm
    cpu: 2
    memory: 8G
  test_script: .ci/run
