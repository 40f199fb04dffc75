"""One call that makes a program in another engine draw only what it can see."""
