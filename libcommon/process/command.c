// SPDX-License-Identifier: MIT
/* Forks the command to trace, holds it on a socket, and runs it as the caller of sudo. */
#include "process/command.h"

#include <grp.h>
#include <nss.h>
#include <pwd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "probe/locate.h"
#include "util/caller.h"

#define EXIT_NOT_STARTED 127

static int become_caller(void)
{
	const struct passwd *user;
	uid_t uid;
	gid_t gid;

	if (!sudo_caller(&uid, &gid))
		return 0;
#ifdef PROBEKIT_STATIC
	/* Other NSS sources load the system's glibc modules, which can crash a static one. */
	if (__nss_configure_lookup("passwd", "files") || __nss_configure_lookup("group", "files") ||
	    __nss_configure_lookup("initgroups", "files"))
		return -1;
#endif
	user = getpwuid(uid);
	if (user && (setenv("HOME", user->pw_dir, 1) || setenv("USER", user->pw_name, 1) ||
		     setenv("LOGNAME", user->pw_name, 1)))
		return -1;
	if (user ? initgroups(user->pw_name, gid) : setgroups(0, NULL))
		return -1;
	return setgid(gid) ?: setuid(uid);
}

static __attribute__((noreturn)) void run_child(int gate, const char *path, char **argv,
						bool stdout_to_stderr)
{
	char go;
	int err;

	if (read(gate, &go, 1) != 1)
		_exit(EXIT_NOT_STARTED);
	if ((!stdout_to_stderr || dup2(STDERR_FILENO, STDOUT_FILENO) >= 0) && !become_caller())
		execvp(path, argv);
	err = errno;
	send(gate, &err, sizeof(err), MSG_NOSIGNAL);
	_exit(EXIT_NOT_STARTED);
}

static int fail_start(const char *name, int err)
{
	return fail(err, "cannot run %s: %s; check the command", name, strerror(err));
}

int command_hold(struct command *command, char **argv, bool stdout_to_stderr)
{
	char *path = locate_command(argv[0]);
	int gate[2], err = 0;

	if (!path || access(path, X_OK) ||
	    socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, gate)) {
		err = fail_start(argv[0], path ? errno : ENOENT);
		free(path);
		return err;
	}
	*command = (struct command){ .pid = fork(), .gate = gate[0], .argv = argv };
	if (!command->pid) {
		close(gate[0]);
		run_child(gate[1], path, argv, stdout_to_stderr);
	}
	if (command->pid < 0) {
		err = fail_start(argv[0], errno);
		close(gate[0]);
	}
	close(gate[1]);
	free(path);
	return err;
}

int command_release(struct command *command)
{
	int err = 0;

	/* A successful exec closes the other end, and nothing is read. */
	if (send(command->gate, "", 1, MSG_NOSIGNAL) < 0 ||
	    read(command->gate, &err, sizeof(err)) < 0)
		err = errno;
	close(command->gate);
	return err ? fail_start(command->argv[0], err) : 0;
}

int command_status(const struct command *command, bool wait)
{
	int status;

	if (waitpid(command->pid, &status, wait ? 0 : WNOHANG) <= 0)
		return -1;
	return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}
