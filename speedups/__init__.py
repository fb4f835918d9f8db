"""Fast forms of the modules in `archs`, which `unmurk.accelerate` applies. docs/code.md explains them."""
