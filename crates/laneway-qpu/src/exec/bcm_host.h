/* The part of libbcm_host that QPU programs use, as `laneway qpu exec` provides it. */
#ifndef BCM_HOST_H
#define BCM_HOST_H

/* Programs rely on Broadcom's header to include these. */
#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#ifdef __cplusplus
extern "C" {
#endif

enum {
    BCM_HOST_PROCESSOR_BCM2835,
    BCM_HOST_PROCESSOR_BCM2836,
    BCM_HOST_PROCESSOR_BCM2837,
    BCM_HOST_PROCESSOR_BCM2711,
    BCM_HOST_PROCESSOR_BCM2838 = BCM_HOST_PROCESSOR_BCM2711
};

void bcm_host_init(void), bcm_host_deinit(void);
unsigned bcm_host_get_peripheral_address(void), bcm_host_get_peripheral_size(void);
unsigned bcm_host_get_sdram_address(void);
int bcm_host_get_model_type(void), bcm_host_get_processor_id(void), bcm_host_is_model_pi4(void);
int bcm_host_is_fkms_active(void), bcm_host_is_kms_active(void);

#ifdef __cplusplus
}
#endif
#endif
