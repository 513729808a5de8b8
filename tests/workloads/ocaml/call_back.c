/* A C frame between two of OCaml's. It declares what it needs, to suit every version. */
long caml_callback(long closure, long argument);
long call_back(long closure, long argument);

long call_back(long closure, long argument)
{
	volatile long result = caml_callback(closure, argument); /* or it would be a tail call */

	return result;
}
