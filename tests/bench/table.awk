# Prints the stopwatch's figures as a Markdown table. Drover's are in the first file, and Slurm's in the second,
# where the better of each row counts.

function is_rate(row) { return row == "jobs" || row == "array" }

function show(row, figure) {
	if (row == "lost")
		return figure " of " drover["acknowledged"]
	return sprintf(figure < 10 ? "%.2f %s" : figure < 100 ? "%.1f %s" : "%.0f %s", figure,
		       is_rate(row) ? "a second" : "ms")
}

function line(row, title,    theirs, ratio) {
	if (row in slurm) {
		theirs = show(row, slurm[row])
		if (row != "lost")
			ratio = sprintf("%.1f", is_rate(row) ? drover[row] / slurm[row] : slurm[row] / drover[row])
	}
	printf FORMAT, title, show(row, drover[row]), theirs, ratio
}

FILENAME == ARGV[1] { drover[$1] = $2; next }
!($1 in slurm) || (is_rate($1) ? $2 > slurm[$1] : $2 < slurm[$1]) { slurm[$1] = $2 }

END {
	FORMAT = "| %-34s | %14s | %14s | %12s |\n"
	printf FORMAT, "", "Drover", "Slurm", "Times faster"
	printf FORMAT, "---", "---:", "---:", "---:"
	line("sbatch", "one `sbatch`")
	line("start", "submit to start")
	line("srun", "`srun true`")
	line("jobs", int(1000 / divisor) " separate jobs")
	line("array", "array of " int(5000 / divisor))
	line("squeue", "`squeue`, " int(10000 / divisor) " pending")
	line("cancel", "cancel " int(10000 / divisor))
	line("lost", "acknowledged jobs lost to kill -9")
	printf "\nThe floor, with no scheduler: %.0f `sh -c true` a second.\n", drover["floor"]
	exit drover["lost"] > 0
}
