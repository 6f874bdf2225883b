@echo off
rem The Vulkan loader ignores VK_ADD_LAYER_PATH in an elevated process, and takes layers only from the machine's registry.
rem This lists Scoria's layers there, or with /remove takes them out. They stay off until a program asks for them.
setlocal
set "KEY=HKLM\SOFTWARE\Khronos\Vulkan\ExplicitLayers"
set "MANIFESTS=%~dp0..\share\vulkan\explicit_layer.d"
if not "%~2"=="" goto usage
if /i "%~1"=="/remove" goto remove
if not "%~1"=="" goto usage

if not exist "%MANIFESTS%\VkLayer_Graph.json" goto misplaced
for %%M in ("%MANIFESTS%\VkLayer_Graph.json" "%MANIFESTS%\VkLayer_Tensor.json") do (
  reg add "%KEY%" /v "%%~fM" /t REG_DWORD /d 0 /f /reg:64 >nul
  if errorlevel 1 goto refused
)
echo Scoria's layers are registered. Run this with /remove before you move or delete them.
exit /b 0

:remove
for %%M in ("%MANIFESTS%\VkLayer_Graph.json" "%MANIFESTS%\VkLayer_Tensor.json") do (
  reg delete "%KEY%" /v "%%~fM" /f /reg:64 >nul 2>nul
  reg query "%KEY%" /v "%%~fM" /reg:64 >nul 2>nul
  if not errorlevel 1 goto refused
)
echo Scoria's layers are not registered.
exit /b 0

:misplaced
echo register-layers: the manifests are missing. Leave this script in the folder that it came in. 1>&2
exit /b 1

:refused
echo register-layers: the registry could not be changed. Run this as an administrator. 1>&2
exit /b 1

:usage
echo usage: register-layers [/remove] 1>&2
exit /b 2
