/* libcupti.so: the one subscriber, and its callbacks for calls and contexts. */
#include "cupti_model.h"

#include <string.h>

static struct CUpti_Subscriber_st {
    CUpti_CallbackFunc callback;
    void *argument;
    bool enabled[CUPTI_CB_DOMAIN_SIZE][CUPTI_DRIVER_TRACE_CBID_SIZE];
} subscriber;

static void call_back(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data)
{
    CUpti_CallbackFunc callback = subscriber.callback;
    void *argument = subscriber.argument;
    if (!subscriber.enabled[domain][id])
        return;
    mock_unlock();
    callback(argument, domain, id, data);
    mock_lock();
}

void call_back_for_api(struct api_call *call, bool returning)
{
    CUpti_CallbackData data = {
        .callbackSite = returning ? CUPTI_API_EXIT : CUPTI_API_ENTER,
        .functionName = call->function,
        .functionParams = call->arguments,
        .functionReturnValue = returning ? &call->result : NULL,
        /* It is valid only for the launch of a kernel. */
        .symbolName = call->symbol ? call->symbol : (const char *)1,
        .context = call->context,
        .contextUid = call->context->id,
        .correlationData = &call->correlation_data,
        .correlationId = call->correlation,
    };
    call_back(CUPTI_CB_DOMAIN_DRIVER_API, call->id, &data);
}

void call_back_for_context(CUcontext context, CUpti_CallbackId id)
{
    call_back(CUPTI_CB_DOMAIN_RESOURCE, id, &(CUpti_ResourceData){.context = context});
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle *handle, CUpti_CallbackFunc callback, void *argument)
{
    ENTER();
    REQUIRE_VALID(handle && callback, "an argument is null");
    if (subscriber.callback)
        return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
    subscriber.callback = callback;
    subscriber.argument = argument;
    *handle = &subscriber;
    return CUPTI_SUCCESS;
}

static CUptiResult check_subscriber(CUpti_SubscriberHandle handle, CUpti_CallbackDomain domain)
{
    REQUIRE_VALID(handle == &subscriber && subscriber.callback, "this is not the subscriber");
    REQUIRE_VALID(domain > CUPTI_CB_DOMAIN_INVALID && domain < CUPTI_CB_DOMAIN_SIZE, "no such domain");
    return CUPTI_SUCCESS;
}

CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle handle)
{
    ENTER();
    TRY(check_subscriber(handle, CUPTI_CB_DOMAIN_DRIVER_API));
    memset(&subscriber, 0, sizeof subscriber);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableCallback(uint32_t enable, CUpti_SubscriberHandle handle, CUpti_CallbackDomain domain,
                                CUpti_CallbackId id)
{
    ENTER();
    TRY(check_subscriber(handle, domain));
    REQUIRE_VALID(id > 0 && id < CUPTI_DRIVER_TRACE_CBID_SIZE, "no such callback");
    subscriber.enabled[domain][id] = enable;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableDomain(uint32_t enable, CUpti_SubscriberHandle handle, CUpti_CallbackDomain domain)
{
    ENTER();
    TRY(check_subscriber(handle, domain));
    memset(subscriber.enabled[domain], enable != 0, sizeof subscriber.enabled[domain]);
    return CUPTI_SUCCESS;
}
