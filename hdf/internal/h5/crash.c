// libhdf5 trusts a file's structure, and some damage to it makes the library fault. Nothing can go
// on after that, but the process can end with the file's name in place of a dump of its stacks.
#include "shim.h"

#include <pthread.h>
#include <signal.h>
#include <unistd.h>

static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE};
#define FAULTS (sizeof faults / sizeof *faults)
static struct sigaction previous[FAULTS];

// These are written under the library's lock. The message is empty while no file is being read.
static pthread_t reader;
static char message[4096];
static volatile size_t message_size;

static void on_fault(int number, siginfo_t *info, void *context) {
	if (message_size > 0 && pthread_equal(reader, pthread_self())) {
		ssize_t written = write(STDERR_FILENO, message, message_size);
		(void)written;
		_exit(1);
	}
	for (size_t i = 0; i < FAULTS; i++) {
		if (faults[i] == number) previous[i].sa_sigaction(number, info, context);
	}
}

void gp_catch_faults(void) {
	for (size_t i = 0; i < FAULTS; i++) {
		sigaction(faults[i], NULL, &previous[i]);
		// Go's own handler is of this kind, and needs its flags and mask kept.
		if (previous[i].sa_flags & SA_SIGINFO) {
			struct sigaction action = previous[i];
			action.sa_sigaction = on_fault;
			sigaction(faults[i], &action, NULL);
		}
	}
}

void gp_blame(const char *text, size_t size) {
	reader = pthread_self();
	if (size > sizeof message) size = sizeof message;
	if (size > 0) memcpy(message, text, size);
	message_size = size;
}
