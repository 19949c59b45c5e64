/* Preloaded, this makes the files below $IGNORE_CASE_BELOW behave as on a Mac's disk: a name keeps
 * the case that it was created with, and any other case finds it. Linux with glibc only. */
#define _GNU_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))

/* Rewrite the path in place to the spelling on disk, as far as it exists. */
static void respell(char *path) {
    struct stat ignored;
    if (REAL(lstat)(path, &ignored) == 0) return;
    char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    if (slash == path) return;
    if (slash) {
        *slash = '\0';
        respell(path);
    }
    DIR *folder = REAL(opendir)(slash ? path : ".");
    if (slash) *slash = '/';
    if (!folder) return;
    for (struct dirent *entry; (entry = readdir(folder));)
        if (strcasecmp(entry->d_name, name) == 0) strcpy(name, entry->d_name);
    closedir(folder);
}

static const char *on_disk(const char *path, char *buffer) {
    const char *top = getenv("IGNORE_CASE_BELOW");
    if (!top || !path || strlen(path) >= PATH_MAX) return path;
    if (path[0] == '/' && strncmp(path, top, strlen(top)) != 0) return path;
    int saved = errno;
    respell(strcpy(buffer, path));
    errno = saved;
    return buffer;
}

#define WRAP(type, name, parameters, ...)  \
    type name parameters {                 \
        char buffer[PATH_MAX];             \
        path = on_disk(path, buffer);      \
        return REAL(name)(__VA_ARGS__);    \
    }

WRAP(int, stat, (const char *path, struct stat *out), path, out)
WRAP(int, lstat, (const char *path, struct stat *out), path, out)
WRAP(int, stat64, (const char *path, struct stat64 *out), path, out)
WRAP(int, lstat64, (const char *path, struct stat64 *out), path, out)
WRAP(int, access, (const char *path, int mode), path, mode)
WRAP(int, chmod, (const char *path, mode_t mode), path, mode)
WRAP(int, mkdir, (const char *path, mode_t mode), path, mode)
WRAP(int, rmdir, (const char *path), path)
WRAP(int, unlink, (const char *path), path)
WRAP(DIR *, opendir, (const char *path), path)
WRAP(ssize_t, readlink, (const char *path, char *out, size_t size), path, out, size)

#define WRAP_OPEN(name)                                                   \
    int name(const char *path, int flags, ...) {                          \
        char buffer[PATH_MAX];                                            \
        va_list rest;                                                     \
        va_start(rest, flags);                                            \
        mode_t mode = flags & O_CREAT ? va_arg(rest, mode_t) : 0;         \
        va_end(rest);                                                     \
        return REAL(name)(on_disk(path, buffer), flags, mode);            \
    }

WRAP_OPEN(open)
WRAP_OPEN(open64)

int rename(const char *from, const char *to) {
    char old[PATH_MAX], new[PATH_MAX];
    const char *source = on_disk(from, old), *target = on_disk(to, new);
    if (target == new && strcmp(source, target) == 0) { /* only the name's case changes */
        const char *slash = strrchr(to, '/');
        size_t start = slash ? slash - to + 1 : 0;
        strcpy(new + start, to + start);
    }
    return REAL(rename)(source, target);
}
