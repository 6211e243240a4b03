// What metal-cpp needs of this framework's header, which only Apple's SDK has.

#pragma once

using IOSurfaceRef = struct __IOSurface*;
