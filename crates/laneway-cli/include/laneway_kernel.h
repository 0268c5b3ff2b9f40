/* The interface between `laneway run` and kernels in a shared library.
 *
 *     #include "laneway_kernel.h"
 *
 *     LANEWAY_KERNEL(negate) {                        // params = ["inout"]
 *         const laneway_tensor *x = &call->args[0].tensor;
 *         if (x->dtype != LANEWAY_F32 || x->rank != 1)
 *             return laneway_fail(call, "x must be an f32 vector");
 *         for (size_t i = 0; i < x->shape[0]; i++)
 *             LANEWAY_AT1(float, x, i) *= -1;
 *         return 0;
 *     }
 *
 * A kernel runs on many threads at once. It may touch only the elements of its arguments, may
 * write only those declared "out" or "inout", and must keep no pointer after it returns. It must
 * not throw or longjmp out of the call.
 *
 * SPDX-License-Identifier: MIT OR Apache-2.0
 */
#ifndef LANEWAY_KERNEL_H
#define LANEWAY_KERNEL_H

#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

/* A complex number is its real part and then its imaginary part. A bool is one byte, 0 or 1. */
enum {
    LANEWAY_F32 = 0, LANEWAY_F64 = 1, LANEWAY_I32 = 2, LANEWAY_U32 = 3,
    LANEWAY_I64 = 4, LANEWAY_U64 = 5, LANEWAY_I16 = 6, LANEWAY_U16 = 7,
    LANEWAY_I8 = 8, LANEWAY_U8 = 9, LANEWAY_F16 = 10,
    LANEWAY_COMPLEX64 = 11, LANEWAY_COMPLEX128 = 12, LANEWAY_BOOL = 13
};

/* A tensor, or a slice of one. The rows of a slice are seldom adjacent: use the strides. */
typedef struct laneway_tensor {
    void *data;               /* the first element; not to be read if an axis is empty */
    const size_t *shape;      /* `rank` lengths */
    const ptrdiff_t *strides; /* `rank` distances between neighbours, in elements */
    uint32_t rank;
    uint32_t dtype; /* LANEWAY_F32 and so on */
} laneway_tensor;

/* The kernel's `params` in the job file say which member each argument has. */
typedef union laneway_arg {
    laneway_tensor tensor; /* "in", "out" or "inout" */
    float f32;
    double f64;
    int8_t i8;
    int16_t i16;
    int32_t i32;
    int64_t i64;
    uint8_t u8;
    uint16_t u16;
    uint32_t u32;
    uint64_t u64;
} laneway_arg;

/* Later versions may add members at the end. */
typedef struct laneway_call {
    const laneway_arg *args;
    size_t arg_count;
    char *message; /* room for the cause of a failure */
    size_t message_size;
} laneway_call;

#ifdef __cplusplus
#define LANEWAY_LINKAGE extern "C"
#else
#define LANEWAY_LINKAGE
#endif

#ifdef _WIN32
#define LANEWAY_EXPORT __declspec(dllexport)
#else
#define LANEWAY_EXPORT __attribute__((visibility("default")))
#endif

/* Starts the definition of a kernel, which returns 0 on success. */
#define LANEWAY_KERNEL(name) LANEWAY_LINKAGE LANEWAY_EXPORT int name(const laneway_call *call)

/* An element of a vector or a matrix, to read or to assign. */
#define LANEWAY_AT1(type, t, i) (((type *)(t)->data)[(ptrdiff_t)(i) * (t)->strides[0]])
#define LANEWAY_AT2(type, t, i, j) \
    (((type *)(t)->data)[(ptrdiff_t)(i) * (t)->strides[0] + (ptrdiff_t)(j) * (t)->strides[1]])

/* `return laneway_fail(call, "why");` fails the task, which cancels those that depend on it. */
static inline int laneway_fail(const laneway_call *call, const char *cause) {
    snprintf(call->message, call->message_size, "%s", cause);
    return 1;
}

#endif
