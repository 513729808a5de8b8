/* The commands. Each gets the arguments from its own name on, and returns the exit status. */
#pragma once

enum {
	EXIT_USAGE = 2,
};

int trace_command(int argc, char **argv);
int census_command(int argc, char **argv);
int diff_command(int argc, char **argv);
int doctor_command(int argc, char **argv);
int report_command(int argc, char **argv);
int top_command(int argc, char **argv);
int agent_command(int argc, char **argv);
