"""What the user asks for, and the definite experiment that it becomes."""
