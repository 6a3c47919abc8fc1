"""What every layer uses: errors, records, the disk, image operations, time, and working in parallel."""
