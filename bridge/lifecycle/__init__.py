"""What happens to turns, generations and handles. Whatever changes one takes a `Transaction`."""
