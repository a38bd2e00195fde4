"""The `assert_looks_like` fixture, and `--judge-approve`."""
