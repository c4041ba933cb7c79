// SPDX-License-Identifier: MIT
/* Searches PATH, script interpreters and the library path for the files to trace. */
#include "probe/locate.h"

#include <bcc/bcc_proc.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "util/buf.h"

#define DEFAULT_PATH "/usr/local/bin:/usr/bin:/bin"
#define DEFAULT_LIBRARY_PATH "/usr/local/lib:/lib64:/usr/lib64:/lib:/usr/lib"
#define NESTING_MAX 4 /* of scripts whose interpreter is a script */
#define LIBRARIES_MAX 1024
#define SCRIPT_BYTES_READ 16384
#define MENTIONED_PROGRAMS_MAX 32
#define WORD_SEPARATORS " \t\r\n;&|()<>{}[]`'\"=,"

/* Sets @path to @name in the next directory of a list with colons. False after the last. */
static bool next_in_list(const char **list, const char *name, struct buf *path)
{
	size_t len = *list ? strcspn(*list, ":") : 0;

	if (!*list || !**list)
		return false;
	path->len = 0;
	buf_printf(path, "%.*s/%s", len ? (int)len : 1, len ? *list : ".", name);
	*list += len + ((*list)[len] == ':');
	return true;
}

char *locate_command(const char *name)
{
	struct buf path = {};
	struct stat status;

	if (strchr(name, '/'))
		return strdup(name);
	for (const char *list = getenv("PATH") ?: DEFAULT_PATH; next_in_list(&list, name, &path);) {
		if (!stat(buf_str(&path), &status) && S_ISREG(status.st_mode) &&
		    !access(path.data, X_OK))
			return path.data;
	}
	buf_free(&path);
	return NULL;
}

static void add_environment_path(struct buf *list)
{
	const char *directories = getenv("LD_LIBRARY_PATH");

	if (directories && *directories)
		buf_printf(list, "%s:", directories);
}

/* Appends the directory in which ld.so.cache has libNAME.so*, where @name begins with "libNAME". */
static void add_cached_directory(struct buf *list, const char *name)
{
	char stem[NAME_MAX], *path;

	if (!starts_with(name, "lib"))
		return;
	name += strlen("lib");
	snprintf(stem, sizeof(stem), "%.*s", (int)((strstr(name, ".so") ?: strchr(name, 0)) - name),
		 name);
	path = bcc_procutils_which_so(stem, 0);
	if (path)
		buf_printf(list, "%.*s:", (int)(base_name(path) - path), path);
	free(path);
}

/*
 * Appends the system directories to search for the library @name. libbcc ignores the version after
 * ".so", so only the directory of its answer is used. libc's directory follows, for the names that
 * libbcc cannot look up: ld-linux.so.2, or libruby for libruby-3.1.so.
 */
static void add_system_path(struct buf *list, const char *name)
{
	add_cached_directory(list, name);
	add_cached_directory(list, "libc");
	buf_puts(list, DEFAULT_LIBRARY_PATH);
}

/* Opens the file under its canonical path, which is the one that /proc/PID/maps shows. */
static int open_resolved(const char *path, struct binary **result)
{
	char *real = realpath(path, NULL);
	int err = binary_open(real ?: path, result);

	free(real);
	return err;
}

static struct binary *open_first_match(const char *pattern)
{
	struct binary *binary = NULL;
	glob_t files;

	if (glob(pattern, 0, NULL, &files))
		return NULL;
	for (size_t i = 0; !binary && i < files.gl_pathc; i++)
		open_resolved(files.gl_pathv[i], &binary);
	globfree(&files);
	return binary;
}

static struct binary *find_library_by_stem(const char *stem)
{
	static const char *const endings[] = { "", ".so*", ".[0-9]*", "-[0-9]*.so*" };
	struct binary *binary = NULL;
	struct buf lists = {}, path = {};

	add_environment_path(&lists);
	add_system_path(&lists, stem);
	for (size_t i = 0; !binary && i < ARRAY_SIZE(endings); i++) {
		for (const char *list = buf_str(&lists);
		     !binary && next_in_list(&list, stem, &path);) {
			buf_puts(&path, endings[i]);
			binary = open_first_match(buf_str(&path));
		}
	}
	buf_free(&lists);
	buf_free(&path);
	return binary;
}

int locate_binary(const char *name, struct binary **result)
{
	char *command;
	int err;

	if (strchr(name, '/'))
		return open_resolved(name, result);
	if (!access(name, F_OK) && !open_resolved(name, result))
		return 0;
	command = locate_command(name);
	if (command) {
		err = open_resolved(command, result);
		free(command);
		return err;
	}
	*result = find_library_by_stem(name);
	if (*result)
		return 0;
	if (!access(name, F_OK))
		return open_resolved(name, result);
	return fail(ENOENT, "there is no file, command or library named %s; give its path", name);
}

/* The program in a script's first line, looking through `env [-S] [NAME=VALUE]`, or NULL. */
static char *read_interpreter(const char *path)
{
	char line[256] = "", *rest, *word;
	int fd = open_regular(path);
	ssize_t len = fd < 0 ? 0 : read(fd, line, sizeof(line) - 1);

	if (fd >= 0)
		close(fd);
	if (len < 2 || !starts_with(line, "#!"))
		return NULL;
	line[strcspn(line, "\n")] = '\0';
	word = strtok_r(line + 2, " \t", &rest);
	if (word && streq(base_name(word), "env")) {
		do
			word = strtok_r(NULL, " \t", &rest);
		while (word && (*word == '-' || strchr(word, '=')));
	}
	return word ? locate_command(word) : NULL;
}

int locate_program(const char *path, struct binary **result)
{
	char *program = NULL, *next;
	int err;

	for (int depth = 0; depth < NESTING_MAX && (next = read_interpreter(program ?: path));
	     depth++) {
		free(program);
		program = next;
	}
	err = open_resolved(program ?: path, result);
	free(program);
	return err;
}

/* Appends a run path of @binary, with its directory in place of $ORIGIN. */
static void add_run_path(struct buf *list, struct binary *binary, s64 tag)
{
	const char *at = binary_dynamic_string(binary, tag, 0);

	if (!at)
		return;
	while (*at) {
		size_t len = starts_with(at, "$ORIGIN") ? 7 : starts_with(at, "${ORIGIN}") ? 9 : 0;

		if (len)
			buf_add(list, binary->path, base_name(binary->path) - binary->path);
		else
			buf_putc(list, *at);
		at += len ?: 1;
	}
	buf_putc(list, ':');
}

/* The directories that ld.so(8) searches before the system's, for a library that @user links. */
static void add_own_path(struct buf *list, struct binary *program, struct binary *user)
{
	if (!binary_dynamic_string(user, DT_RUNPATH, 0)) {
		add_run_path(list, user, DT_RPATH);
		add_run_path(list, program, DT_RPATH);
	}
	add_environment_path(list);
	add_run_path(list, user, DT_RUNPATH);
}

static struct binary *find_needed(const char *own_path, const char *name, const struct binary *user)
{
	struct binary *library = NULL;
	struct buf lists = {}, path = {};

	if (strchr(name, '/'))
		return open_resolved(name, &library) ? NULL : library;
	buf_puts(&lists, own_path);
	add_system_path(&lists, name);
	for (const char *list = buf_str(&lists); !library && next_in_list(&list, name, &path);) {
		if (access(buf_str(&path), F_OK) || open_resolved(path.data, &library))
			continue;
		if (library->header.e_machine != user->header.e_machine) {
			binary_free(library);
			library = NULL;
		}
	}
	buf_free(&lists);
	buf_free(&path);
	return library;
}

/* Records the search in @searches. Nearly every library needs libc; one search is enough. */
static bool is_new_search(struct map *searches, const char *list, const char *name)
{
	struct buf search = {};
	bool is_new;

	buf_printf(&search, "%s:%s", list, name);
	is_new = !map_find(searches, buf_str(&search), search.len);
	if (is_new && search.len < PATH_MAX)
		map_add(searches, buf_str(&search), search.len, 0);
	buf_free(&search);
	return is_new;
}

static int add_needed(binaries_t *binaries, struct binary *user, struct map *searches)
{
	struct buf list = {};
	const char *name;
	int err = 0;

	add_own_path(&list, binaries->items[0], user);
	for (size_t i = 0;
	     !err && i < LIBRARIES_MAX && (name = binary_dynamic_string(user, DT_NEEDED, i)); i++) {
		struct binary *library;

		if (!is_new_search(searches, buf_str(&list), name))
			continue;
		library = find_needed(buf_str(&list), name, user);
		if (library)
			err = binaries_add(binaries, library);
		else
			log_debug("cannot find %s, which %s links", name, user->path);
	}
	buf_free(&list);
	return err;
}

int locate_libraries(binaries_t *binaries)
{
	struct map searches = {};
	int err = 0;

	for (size_t i = 0; !err && i < min(binaries->len, LIBRARIES_MAX); i++)
		err = add_needed(binaries, binaries->items[i], &searches);
	map_free(&searches);
	if (binaries->len > LIBRARIES_MAX)
		log_warn("%s links over %d libraries, and some may be left out; name those with -b",
			 binaries->items[0]->path, LIBRARIES_MAX);
	return err;
}

/* Appends the start of the file at @path, if it is a script. */
static void add_script(struct buf *text, const char *path)
{
	char script[SCRIPT_BYTES_READ + 1] = "";
	size_t len = strlen(path);
	int fd = open_regular(path);

	if (fd < 0)
		return;
	if (read(fd, script, SCRIPT_BYTES_READ) > 0 &&
	    (starts_with(script, "#!") || (len > 3 && streq(path + len - 3, ".sh"))))
		buf_printf(text, "%s\n", script);
	close(fd);
}

static int add_mentioned(binaries_t *binaries, const char *word)
{
	char *path = locate_command(word);
	struct binary *program;
	bool is_found = path && !access(path, X_OK) && !locate_program(path, &program);

	free(path);
	return is_found ? binaries_add(binaries, program) : 0;
}

int locate_mentioned(char *const *argv, binaries_t *binaries)
{
	char *command = locate_command(argv[0]), *rest, *word;
	struct map seen = {};
	struct buf text = {};
	int err = 0;

	add_script(&text, command ?: argv[0]);
	while (*++argv) {
		buf_printf(&text, "%s\n", *argv);
		add_script(&text, *argv);
	}
	buf_str(&text);
	for (rest = text.data; !err && binaries->len < MENTIONED_PROGRAMS_MAX &&
			       (word = strsep(&rest, WORD_SEPARATORS));) {
		if (*word && !map_find(&seen, word, strlen(word)))
			err = map_add(&seen, word, strlen(word), 0) ?
				      add_mentioned(binaries, word) :
				      fail_memory();
	}
	map_free(&seen);
	buf_free(&text);
	free(command);
	return err ?: locate_libraries(binaries);
}

int binaries_add(binaries_t *binaries, struct binary *binary)
{
	int err;

	vec_for_each(known, binaries) {
		if ((*known)->device == binary->device && (*known)->inode == binary->inode) {
			binary_free(binary);
			return 0;
		}
	}
	err = vec_push(binaries, binary);
	if (err)
		binary_free(binary);
	return err;
}

void binaries_free(binaries_t *binaries)
{
	vec_for_each(binary, binaries)
		binary_free(*binary);
	vec_free(binaries);
}
