"""Two workers and a broker, killed at random while a long record goes through them."""
