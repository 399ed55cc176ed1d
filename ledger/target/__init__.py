"""The repository that is being researched. It is only ever reached through the `git` command."""
