"""The rulebook: one pure step from a state and an event to changes or a refusal. Start at `rulebook.apply`."""
