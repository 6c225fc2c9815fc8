"""Other tools' layouts into ordinary tables and settings. Each adapter is a `fits` and an `adapt`."""
