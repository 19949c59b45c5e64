"""The `batch` commands that have much to do. `phanes/referee.py` has the rest."""
