"""History, replayed under each policy and scored."""
