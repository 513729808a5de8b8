#pragma once

/* Calls malloc, and then Go. */
void call_back(void);
