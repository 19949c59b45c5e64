"""Works out what workers are doing, for `status`, `why` and `logs`. This package only reads."""
