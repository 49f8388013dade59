/*
 * values.h - the kinds of value that a job's options take. Each is a take() of struct option_row.
 *
 * A bad value gives -EDOM where Slurm exits with 1, and -EINVAL or -ERANGE where it exits with 255.
 */
#pragma once

#include "lib/err.h"

int take_count(const char *value, void *member, struct err *err);     /* int64_t, from 1 */
int take_off(const char *value, void *member, struct err *err);       /* bool, made false */
int take_yes_or_no(const char *value, void *member, struct err *err); /* bool */
int take_nodes(const char *value, void *member, struct err *err);     /* struct node_range */
int take_hosts(const char *value, void *member, struct err *err);     /* const char * */
int take_host_file(const char *value, void *member, struct err *err); /* const char * */
int take_gpus(const char *value, void *member, struct err *err);      /* struct gpu_request */
int take_gres(const char *value, void *member, struct err *err);      /* struct gpu_request */
int take_array(const char *value, void *member, struct err *err);     /* struct array_request */
int take_nice(const char *value, void *member, struct err *err);      /* int64_t */

/* struct memory_request */
int take_memory_per_node(const char *value, void *member, struct err *err);
int take_memory_per_cpu(const char *value, void *member, struct err *err);
int take_memory_per_gpu(const char *value, void *member, struct err *err);

int take_time_limit(const char *value, void *member, struct err *err);   /* int64_t seconds */
int take_moment(const char *value, void *member, struct err *err);       /* int64_t ms since 1970 */
int take_signal(const char *value, void *member, struct err *err);       /* int64_t; SIGTERM for NULL */
int take_time_warning(const char *value, void *member, struct err *err); /* struct time_warning */
