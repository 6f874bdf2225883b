// Resources and pipelines on a device, held by a server process that starts on first use and ends with this one.
// Every failure, the server's death included, is a std::runtime_error. Threads take turns at the server.
#pragma once

#include "resource_data.hpp"
#include "resource_id.hpp"

#include <string_view>

namespace mlsdk::scenariorunner {

class Scenario {
  public:
    virtual ~Scenario() = default;

    // Runs the commands and saves every `dst`. Resources keep their contents from one run to the next.
    virtual void run() = 0;
    // A count below 1 is a std::invalid_argument. A dry run writes only the pipeline cache and the reports.
    virtual void run(int repeatCount, bool dryRun) = 0;

    virtual BufferId getBufferId(std::string_view uid) const = 0;
    virtual ImageId getImageId(std::string_view uid) const = 0;
    virtual TensorId getTensorId(std::string_view uid) const = 0;

    // The data may be freed once these return.
    virtual void upload(BufferId id, const BufferDataView &data) = 0;
    virtual void upload(ImageId id, const ImageDataView &data) = 0;
    virtual void upload(TensorId id, const TensorDataView &data) = 0;

    virtual BufferData download(BufferId id) const = 0;
    virtual ImageData download(ImageId id) = 0;
    virtual TensorData download(TensorId id) const = 0;
};

} // namespace mlsdk::scenariorunner
