"""Many runs at once: training variants and seeds, and putting any methods side by side."""
