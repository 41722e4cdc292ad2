"""The coach's commands. Each module is one, as in `handrail.cli.commands`."""
