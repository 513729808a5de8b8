/* Runs the Go workload as a library. */
void RunSites(void);

int main(void)
{
	RunSites();
	return 0;
}
