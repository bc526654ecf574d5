terraform {
  # relapse must never open it.
  backend "azurerm" {
    storage_account_name = "production"
    container_name       = "state"
    key                  = "network.tfstate"
  }
}

provider "azurerm" {
  features {}
}

variable "relapse_node_resource_group" { type = string }
variable "relapse_location" { type = string }
variable "relapse_tags" { type = map(string) }

resource "azurerm_virtual_network" "theirs" {
  name                = "theirs"
  resource_group_name = var.relapse_node_resource_group
  location            = var.relapse_location
  address_space       = ["10.100.0.0/16"]
  tags                = var.relapse_tags
}
