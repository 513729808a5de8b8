/* Classes and methods that are generated at run time have names that differ from run to run. */
#pragma once

/* Takes the serial numbers and random parts out of a name that is spelled as in Java. */
void jvm_stabilize_name(char *name);
