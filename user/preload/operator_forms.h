/* The forms of C++'s operators new and delete. */
#pragma once

/* X(symbol, parameters, arguments, alignment). std::nothrow is passed by its address. */
#define NEW_FORMS(X, prefix)                                                                       \
	X(prefix##m, (size_t size), (size), 0)                                                     \
	X(prefix##mRKSt9nothrow_t, (size_t size, void *tag), (size, tag), 0)                       \
	X(prefix##mSt11align_val_t, (size_t size, size_t align), (size, align), align)             \
	X(prefix##mSt11align_val_tRKSt9nothrow_t, (size_t size, size_t align, void *tag),          \
	  (size, align, tag), align)
#define DELETE_FORMS(X, prefix)                                                                    \
	X(prefix##Pv, (void *block), (block))                                                      \
	X(prefix##Pvm, (void *block, size_t size), (block, size))                                  \
	X(prefix##PvRKSt9nothrow_t, (void *block, void *tag), (block, tag))                        \
	X(prefix##PvSt11align_val_t, (void *block, size_t align), (block, align))                  \
	X(prefix##PvmSt11align_val_t, (void *block, size_t size, size_t align),                    \
	  (block, size, align))                                                                    \
	X(prefix##PvSt11align_val_tRKSt9nothrow_t, (void *block, size_t align, void *tag),         \
	  (block, align, tag))
#define EACH_NEW(X) NEW_FORMS(X, _Znw) NEW_FORMS(X, _Zna)
#define EACH_DELETE(X) DELETE_FORMS(X, _Zdl) DELETE_FORMS(X, _Zda)
