"""A warehouse as linked static pages."""
