"""The quality judge: people's rating of a picture, lowered by the faults of a broken render."""
