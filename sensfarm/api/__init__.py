"""What `import sensfarm` offers."""
