"""One `claude` process: composing it, launching it, watching it, and settling its end."""
