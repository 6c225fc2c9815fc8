"""The settings, the errors that users see, and the words and files that messages and outputs need."""
