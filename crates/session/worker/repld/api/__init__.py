"""What cells and gists call: events, triggers, gates, tools and the browser."""
