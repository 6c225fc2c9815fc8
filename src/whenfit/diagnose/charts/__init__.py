"""The series that a plan's page draws."""
