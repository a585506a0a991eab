/* file.h and disk.h on a real file system. What they promise about crashes is tested in sim/. */
#include "base/disk.h"
#include "base/file.h"
#include "unit/test.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>

static struct path root;
static struct error error;

static void begin(void)
{
    root = path_format("%s/mq-test-XXXXXX", getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp");
    CHECK(mkdtemp(root.text) != NULL);
}

static void end(void)
{
    CHECK_OK(file_remove_tree(root.text, &error));
    CHECK(disk_size_of(root.text) < 0 && errno == ENOENT);
}

#define INSIDE(name) (path_format("%s/%s", root.text, name).text)

TEST(a_replaced_file_reads_back_and_leaves_no_draft)
{
    begin();
    CHECK_OK(file_write(INSIDE("b"), slice_text("a longer text"), &error));
    CHECK_OK(file_replace(INSIDE("b"), slice_text("new"), &error));
    CHECK_OK(file_write(INSIDE("a"), slice_text(""), &error));
    struct buffer contents = {0};
    CHECK_OK(file_read(INSIDE("a"), 0, &contents, &error));
    CHECK_OK(file_read(INSIDE("b"), 3, &contents, &error));
    CHECK_TEXT(buffer_slice(&contents), "new");
    CHECK(!file_read(INSIDE("b"), 2, &contents, &error) && error.number == EFBIG);
    CHECK(!file_read(INSIDE("c"), 2, &contents, &error) && error.number == ENOENT);
    CHECK_CONTAINS(error.message, INSIDE("c"));
    buffer_free(&contents);

    struct file_names list;
    CHECK_OK(file_list(root.text, &list, &error));
    CHECK_EQUAL(list.names.count, 2);
    CHECK_TEXT(slice_text(list.names.items[0]), "a");
    file_names_free(&list);
    end();
}

TEST(new_directories_and_files_are_for_their_owner_alone)
{
    begin();
    umask(0);
    CHECK_OK(file_make_directories(INSIDE("a/b/c/"), &error));
    CHECK_OK(file_make_directories(INSIDE("a/b"), &error));
    CHECK_OK(file_write(INSIDE("a/b/c/f"), slice_text("x"), &error));
    struct stat status;
    CHECK(stat(INSIDE("a/b"), &status) == 0 && (status.st_mode & 0777) == 0700);
    CHECK(stat(INSIDE("a/b/c/f"), &status) == 0 && (status.st_mode & 0777) == 0600);
    CHECK(!file_make_directories(INSIDE("a/b/c/f/g"), &error) && error.number == ENOTDIR);
    end();
}

TEST(a_directory_has_one_lock_holder_at_a_time)
{
    begin();
    int fd = file_lock_directory(root.text, &error);
    CHECK_OK(fd >= 0);
    CHECK(file_lock_directory(root.text, &error) < 0 && error.kind == ERROR_RETRY);
    disk_close(fd);
    CHECK_OK((fd = file_lock_directory(root.text, &error)) >= 0);
    disk_close(fd);
    end();
}

TEST(reads_stop_at_the_end_and_allocated_space_holds_zeros)
{
    begin();
    int fd = disk_open(INSIDE("f"), DISK_CREATE);
    CHECK(disk_allocate(fd, 6) && disk_write(fd, slice_text("ab"), 2) && disk_flush(fd));
    char bytes[8];
    CHECK_EQUAL(disk_read(fd, bytes, sizeof bytes, 1), 5);
    CHECK_BYTES(slice_make(bytes, 5), slice_make("\0ab\0\0", 5));
    CHECK(!disk_read_cached(fd, bytes, sizeof bytes, 0));
    CHECK(disk_truncate(fd, 3) && disk_size(fd) == 3);
    disk_close(fd);
    end();
}
