"""What AIOps can see and fix of each service, and what would add to that."""
