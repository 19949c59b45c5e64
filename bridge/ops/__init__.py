"""Looking after workers and projects: diagnosis, timelines, health checks and set-up."""
