"""The `comfyui` fixture, and workflow files as tests."""
