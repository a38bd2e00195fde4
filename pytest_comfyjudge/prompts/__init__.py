"""What a prompt asks to see."""
