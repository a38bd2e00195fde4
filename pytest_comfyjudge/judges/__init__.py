"""The judges. Each one scores; `voting` decides."""
