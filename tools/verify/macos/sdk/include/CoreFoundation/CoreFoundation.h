// What metal-cpp needs of this framework's header, which only Apple's SDK has.

#pragma once

#include <dispatch/dispatch.h>
#include <mach/mach.h>

using CFStringRef = const struct __CFString*;
using CFTimeInterval = double;
using CFTypeRef = const void*;
