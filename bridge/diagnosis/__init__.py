"""What a worker is doing: `status`, `why` and the timeline. Nothing here changes anything."""
